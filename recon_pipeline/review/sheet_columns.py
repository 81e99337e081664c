"""The columns of a review sheet."""

RUN, CONTRACT, VERDICT, CORRECTION, REVIEWER = "Run", "Contract", "Right or wrong", "Corrected answer", "Reviewer"
TURN, JUDGEMENT = "Wrong turn", "Judgement"
FIELD = "Field: "
"""Before a field's name, so that none clashes with the sheet's own titles."""
PREFILLED = "Prefilled from"
"""The batch of the judgement whose answer is in the row's fields. Changes are changes to that answer."""
