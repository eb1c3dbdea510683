"""Ollama's JSON, in which requests and answers travel between services, as the gateway handles it.

The gateway relays these bytes without building the typed chat. In it, only this package and the engines
read the fields of a request or an answer.
"""
