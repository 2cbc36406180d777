from ..terminal import say


def command() -> None:
    """List the shipped scenarios."""
    from ...scenarios.document import read_document
    from ...scenarios.shipped import SHIPPED

    width = max(map(len, SHIPPED))
    for name, file in SHIPPED.items():
        say(f"{name:{width}}  {read_document(file).values['question']}")
