"""The results of tuning CLBlast, in the forms that CLBlast accepts."""
