"""What a delivery needs from each kind of database. To add one, write a module here and name it in `open.py`."""
