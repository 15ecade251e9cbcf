"""The servers that Signalbox is compared with, one a file, each with its settings.

`./dev bench` unpacks them. Each runs from the run's folder, and listens only on loopback.
"""


class Missing(Exception):
    """The case cannot be measured on this machine."""


def find(folder, pattern):
    for path in folder.resolve().glob(pattern):
        return path
    raise Missing(f"{folder / pattern} is missing")
