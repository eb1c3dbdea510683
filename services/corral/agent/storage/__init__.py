"""Runs, their steps and their attachments in the database."""
