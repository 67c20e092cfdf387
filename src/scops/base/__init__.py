"""What every layer needs: errors, stored files, locks, progress and stop signals."""
