"""Five real nodes under load and seeded faults, and a checker of the promises.

run.py ties it together. What happens is written into a History (history.py), and that is all that
the judges see: checker.py, repeats.py, progress.py, deadlines.py and flatness.py.
"""
