#pragma once

// Written by `scripts/bench --catalog`, from its runs.

namespace ingot::toolchain {

inline constexpr const char* kCatalogEntries = R"([
 {
  "model": "sentence-transformers/all-MiniLM-L6-v2",
  "task": "feature-extraction",
  "family": "bert",
  "metric": "spearman",
  "data": "STS-B dev",
  "precisions": [
   {
    "precision": "fp32",
    "bytes": 90342694,
    "value": 0.8672
   },
   {
    "precision": "fp16",
    "bytes": 45191786,
    "value": 0.8672
   },
   {
    "precision": "dynamic",
    "bytes": 23086892,
    "value": 0.8669
   },
   {
    "precision": "int8",
    "bytes": 38859791,
    "value": 0.868
   },
   {
    "precision": "w8a16",
    "bytes": 23009516,
    "value": 0.8669
   },
   {
    "precision": "int4",
    "bytes": 22500998,
    "value": 0.8656
   }
  ]
 },
 {
  "model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
  "task": "text-classification",
  "family": "distilbert",
  "metric": "accuracy",
  "data": "SST-2 dev",
  "precisions": [
   {
    "precision": "fp32",
    "bytes": 267981437,
    "value": 0.906
   },
   {
    "precision": "dynamic",
    "bytes": 67768000,
    "value": 0.9048
   }
  ]
 },
 {
  "model": "dslim/bert-base-NER",
  "task": "token-classification",
  "family": "bert",
  "metric": "f1",
  "data": "Universal NER EWT dev",
  "precisions": [
   {
    "precision": "fp32",
    "bytes": 431204334,
    "value": 0.6249
   },
   {
    "precision": "dynamic",
    "bytes": 109327997,
    "value": 0.6257
   }
  ]
 }
])";

}  // namespace ingot::toolchain
