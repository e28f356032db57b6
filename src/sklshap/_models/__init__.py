"""Work with any model: find it in its wrappers, ask it, clone it, refit it and score it."""
