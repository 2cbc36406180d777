"""The two ways in which recdrift declines to go on. Anything else is a bug."""


class InputError(Exception):
    """The scenario, the data or the set-up is wrong. The message names the cause and the fix."""


class RunStopped(Exception):
    """A run stopped before its end. Nothing is lost, and the same command resumes it."""


def missing_extra(extra: str, feature: str) -> InputError:
    return InputError(f"{feature} needs the '{extra}' extra. In your clone, run: pip install '.[{extra}]'")
