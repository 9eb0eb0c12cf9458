"""A figure's images, its reporting template and its bundle."""
