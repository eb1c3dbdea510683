"""Made-up books, and a simulated model that translates them."""

import random
import string

import yaml

from tests.fakes.ollama import streams

STAGE = {"name": "translate", "model": "small", "prompt": "Translate:\n{{ text }}"}


def translation(prompt):
    return prompt.split("\n", 1)[1].upper()


def translator(body):
    return streams(translation(body["messages"][-1]["content"]))


class Book:
    """One word in 50 is a name, and the glossary has the names."""

    def __init__(self, folder, urls, terms):
        self.folder, self.rng = folder, random.Random(0)
        self.words = [self._word() for _ in range(20_000)]
        self.names = [self._word().title() + "ia" for _ in range(terms)]
        self.terms = {name: name.upper() for name in self.names}
        self.settings = {
            "name": "book",
            "source": "in",
            "output": "out",
            "glossary": "terms.csv",
            "stages": [dict(STAGE)],
        }
        self.file, self.config = folder / "batch.yaml", folder / "corral.yaml"
        (folder / "in").mkdir()
        hosts = [{"name": f"host-{n}", "url": url} for n, url in enumerate(urls)]
        self.config.write_text(yaml.safe_dump({"listen": "127.0.0.1:0", "hosts": hosts}))
        self.save()

    def _word(self):
        return "".join(self.rng.choices(string.ascii_lowercase, k=self.rng.randint(2, 8)))

    def paragraph(self):
        words = self.rng.choices(self.words, k=self.rng.randint(30, 120))
        words[25::50] = self.rng.choices(self.names, k=len(words[25::50]))
        return " ".join(words) + "."

    def add_chapter(self, paragraphs):
        path = self.folder / "in" / f"ch{len(list((self.folder / 'in').iterdir()))}.txt"
        path.write_text(text := "\n\n".join(self.paragraph() for _ in range(paragraphs)) + "\n")
        return text

    def save(self):
        self.file.write_text(yaml.safe_dump(self.settings))
        rows = "".join(f"{source},{target}\n" for source, target in self.terms.items())
        (self.folder / "terms.csv").write_text(f"source,target\n{rows}")
