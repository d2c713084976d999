"""The observations that the lower-third reader makes."""

# A name that is written in the picture, from one look to the next, on no track. Its text is the role, and
# its box the name's. Its values are the log-odds that the words are a name, and 1 if they lie on a plate.
LOWER_THIRD = "lower third"
WORDING, PLATE = range(2)
LOWER_THIRD_FRAME = "lower third frame"  # Its values are a JPEG of the frame where the name was read.

ALPHABET_NOTE = (
    "Text in the picture is in an alphabet that is not read, such as Cyrillic, Greek or Arabic, so its "
    "lower thirds name nobody. `onscreen review` or `onscreen gallery enrol` can name those people."
)
