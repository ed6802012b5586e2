/* Usage: entities MODEL TEXT. Prints the label and the text of each entity. */

#include <ingot/ingot.h>
#include <stdio.h>
#include <string.h>

int main(int count, char** arguments) {
  if (count != 3) {
    fputs("usage: entities MODEL TEXT\n", stderr);
    return 2;
  }
  const ingot_text text = {arguments[2], strlen(arguments[2])};
  const ingot_model* model = NULL;
  const ingot_items* found = NULL;
  const ingot_error* error = ingot_load(arguments[1], "{\"threads\": 2}", &model);
  if (error == NULL) error = ingot_entities(model, &text, 1, NULL, &found);

  if (error != NULL) fprintf(stderr, "%s\n", error->message);
  for (size_t i = 0; error == NULL && i < found->count; ++i) {
    printf("%s\t%s\n", found->items[i].label, found->items[i].text.data);
  }
  const int status = error != NULL ? error->kind : 0;
  ingot_free(error);
  ingot_free(found);
  ingot_free(model);
  return status;
}
