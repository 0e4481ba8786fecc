"""The step Check: a review, as its page sees it."""
