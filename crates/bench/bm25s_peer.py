"""Indexes every SKILL.md in a folder with bm25s, then times each request on standard input."""

import json
import sys
import time
from pathlib import Path

import bm25s
import Stemmer


def main(source: Path) -> None:
    stemmer = Stemmer.Stemmer("english")
    texts = [path.read_text(encoding="utf-8") for path in source.glob("*/SKILL.md")]
    index = bm25s.BM25()
    index.index(bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False), show_progress=False)
    for line in sys.stdin:
        asked = json.loads(line)
        start = time.perf_counter()
        terms = bm25s.tokenize([asked["query"]], stopwords="en", stemmer=stemmer, return_ids=False, show_progress=False)
        index.retrieve(terms, k=asked["limit"], show_progress=False)
        print(json.dumps({"seconds": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
