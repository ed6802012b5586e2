"""Usage: reference_answers.py MODEL. Reads a JSON list of calls to transformers 4's
question-answering pipeline, and writes their results."""

import json
import sys

import transformers

if __name__ == "__main__":
    pipeline = transformers.pipeline("question-answering", sys.argv[1], device="cpu")
    json.dump([pipeline(**call) for call in json.load(sys.stdin)], sys.stdout)
