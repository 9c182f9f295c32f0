"""Measuring a judge again on a schedule, and saying so when it has changed.

schedules   when a run falls due, and starting it once
checking    what an ended run came to, set against the previous one and the baseline
notices     raising and dismissing them; webhook, sending them
history     the runs over time, for the page and the terminal; chart, the same drawn
"""
