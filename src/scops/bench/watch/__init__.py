"""Diagnoses a card from its sensors while another program uses it. Nothing here changes a setting."""
