"""What a judge is: its versions, endpoint, prompt and parser."""
