"""What the commands share: their options, their output, and opening the site."""
