"""What a file's rows mean: its layout, its columns' roles and its labels. Nothing here writes."""
