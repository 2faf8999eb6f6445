"""The engine in which Claude chooses. Only workers import it: the SDK is slow to load."""

from agents.engines.claude import check, critic, reader, specialist


class ClaudeEngine:
    name = "claude"
    steps_in_process = 1.0  # The look-ups, before the model is asked.
    critiques = True

    read = staticmethod(reader.read)
    work = staticmethod(specialist.work)
    critique = staticmethod(critic.critique)
    check = staticmethod(check.check)
