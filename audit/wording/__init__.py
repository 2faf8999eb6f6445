"""Telling kinds of message apart by their wording."""
