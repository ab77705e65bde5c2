"""The tools that tamis is compared with. Files named `*_script` run as their own process."""
