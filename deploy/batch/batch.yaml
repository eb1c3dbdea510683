# corral batch plan deploy/batch/batch.yaml; docs/reference/batches.md explains the keys.
name: winter-road
source: chapters/
output: out/
glossary: glossary.csv
language: en
brief: {language: English}
chunk: {max_chars: 100}   # small, so that this short text has several chunks
stages:
  - name: translate
    model: smollm2:1.7b
    prompt: "Translate this German text into {{ brief.language }}. Reply with the translation only.\n\n{{ text }}"
    options: {temperature: 0.2, seed: 1}
    attempts: 2
    gates:
      coverage: {min_ratio: 0.6, max_ratio: 2.0}
      glossary: true
