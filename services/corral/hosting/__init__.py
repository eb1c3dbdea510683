"""Puts services into a process: their sockets, their storage, and the order of start and stop."""
