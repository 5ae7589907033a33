"""The ways in which a program uses a kernel, beyond one forward and one backward call.

A request may name a usage and a mode. It still has the arguments and the results of its operation:
the usage says what else happens round that call. A mode is empty in training, and otherwise has the
framework's own words, such as `eval() and no_grad`.
"""

INTERLEAVED, TWICE, UPDATED, RESUMED = "interleaved", "twice", "updated", "resumed"
REFILLED, TRACED = "refilled", "traced"
# For frameworks whose plain backward call computes both passes in one compiled step.
APART = "apart"
# The executor keeps the layer and the weights of the request before, which had other sizes.
RESIZED = "resized"

# What a failure calls each one.
WORDS = {
    APART: "with the forward and the backward pass as two calls",
    INTERLEAVED: "with calls on other data between the forward and the backward pass",
    TWICE: "in a second backward pass over one graph",
    UPDATED: "after new weights were written in place",
    RESUMED: "in training, after a call",
    REFILLED: "after its input was overwritten with the next data",
    TRACED: "in a graph that was traced with unknown sizes",
    RESIZED: "after a call with another batch or size",
}


def words_for(usage: str, mode: str) -> str:
    under = f"under {mode}" if mode else ""
    # An inference mode comes after an update, so that a pack from before the update shows.
    if usage == UPDATED and mode:
        return under
    return " ".join(filter(None, [WORDS.get(usage), under])) or "in a plain call"
