"""Videos, devices and rendered stand-ins for both."""
