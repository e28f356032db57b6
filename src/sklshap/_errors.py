"""Why an algorithm turns a model down."""


class NotApplicableError(ValueError):
    """An algorithm cannot explain this model. The message completes "..., because"."""


class MisreadError(NotApplicableError):
    """An algorithm took the model for one that it knows, but could not reproduce it."""
