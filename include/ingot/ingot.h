/* ingot's C interface. It has the words of the C++ and Python ones.
 *
 * A function returns NULL, or else an error and leaves its result untouched. Every error, model,
 * session and result is released by one call of ingot_free(), with all that it points to.
 * Any number of threads may use a model or a session at once.
 *
 * `options` is NULL or a JSON object of Python's keywords, such as {"dimensions": 128}. Texts are
 * UTF-8. Spans count bytes unless the option "offsets" says otherwise. */

#ifndef INGOT_INGOT_H_
#define INGOT_INGOT_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int kind; /* 2: usage, 3: a model or an input, 4: execution, 5: a write. */
  const char* message;
  ptrdiff_t input; /* The index of the input at fault, or -1. */
  int os_error;    /* The errno of a failed write, or 0. */
} ingot_error;

/* A text, or for a model of images the bytes of a file. Those that ingot gives end in a NUL too. */
typedef struct {
  const char* data;
  size_t size;
} ingot_text;

typedef struct ingot_model ingot_model;
typedef struct ingot_session ingot_session;

void ingot_free(const void* object);

/* `name` is a hub name, a folder or an .onnx file. */
const ingot_error* ingot_load(const char* name, const char* options, const ingot_model** model);
/* A JSON object, which lives as long as the model. */
const char* ingot_info(const ingot_model* model);

typedef struct {
  size_t dimensions;
  const float* values;            /* A row for each input. */
  const unsigned char* truncated; /* For each input, whether it was cut to the length limit. */
} ingot_embeddings;

const ingot_error* ingot_embed(const ingot_model* model, const ingot_text* inputs, size_t count,
                               const char* options, const ingot_embeddings** result);

/* A ranked document, a label, an entity, an answer or a redacted text. */
typedef struct {
  size_t input; /* The index of the document, text or question. */
  float score;
  const char* label; /* Empty if it has none. */
  ingot_text text;   /* Likewise. For a label, its head if the model has several. */
  size_t start;
  size_t end;
  int truncated;
} ingot_item;

typedef struct {
  size_t count;
  const ingot_item* items;
} ingot_items;

/* Does the model's task, whichever it is. Each item's text is the JSON of one input's result; a
 * ranking is best first. `seconds` is NULL unless the task reads pairs, such as questions and their
 * contexts. */
const ingot_error* ingot_run(const ingot_model* model, const ingot_text* inputs,
                             const ingot_text* seconds, size_t count, const char* options,
                             const ingot_items** result);
/* Best first. */
const ingot_error* ingot_rerank(const ingot_model* model, ingot_text query,
                                const ingot_text* documents, size_t count, const char* options,
                                const ingot_items** result);
/* Input by input, best first. */
const ingot_error* ingot_classify(const ingot_model* model, const ingot_text* inputs, size_t count,
                                  const char* options, const ingot_items** result);
/* Text by text, in order. */
const ingot_error* ingot_entities(const ingot_model* model, const ingot_text* texts, size_t count,
                                  const char* options, const ingot_items** result);
/* These two give an item for each input. */
const ingot_error* ingot_redact(const ingot_model* model, const ingot_text* texts, size_t count,
                                const char* options, const ingot_items** result);
const ingot_error* ingot_answer(const ingot_model* model, const ingot_text* questions,
                                const ingot_text* contexts, size_t count, const char* options,
                                const ingot_items** result);

/* Dense, row-major numbers. */
typedef struct {
  const char* name;
  int dtype; /* ONNX's number for it: 1 is float32, and 7 is int64. */
  size_t rank;
  const int64_t* shape;
  const void* data;
} ingot_tensor;

typedef struct {
  size_t count;
  const ingot_tensor* tensors;
} ingot_tensors;

/* With special tokens, and not truncated: a vector of int64 for each text. */
const ingot_error* ingot_tokenize(const ingot_model* model, const ingot_text* texts, size_t count,
                                  const ingot_tensors** result);

/* Runs an ONNX file on raw tensors, and gives all its outputs. */
const ingot_error* ingot_session_open(const char* path, const char* options,
                                      const ingot_session** session);
const ingot_error* ingot_session_run(const ingot_session* session, const ingot_tensor* inputs,
                                     size_t count, const ingot_tensors** result);

#ifdef __cplusplus
}
#endif

#endif
