apiVersion: v2
name: corral
description: An agent platform for small local models on a fleet of Ollama hosts.
type: application
# `make generate` copies both from the package's version.
version: 0.2.0
appVersion: 0.2.0
