"""The generator of butterfly and exchange code for FFTs that a work-group does on chip."""
