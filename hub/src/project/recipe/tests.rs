//! Recipes for small projects in temporary folders.
