# The module is written into the wheel, from the version in CMakeLists.txt.
__version__: str
