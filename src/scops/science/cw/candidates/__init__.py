"""From the top list to candidates: the line veto, the follow-up, and the ranking."""
