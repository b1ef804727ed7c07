"""A reviewer's corrections: the edit log, its actions, and edits as hints for the tracker."""
