"""Tunes an installed CLBlast."""
