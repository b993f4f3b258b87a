"""What goes out to other programs: sidecars, and pictures that trainers can read."""
