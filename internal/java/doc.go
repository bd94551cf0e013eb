// Package java reproduces the habits of Java that reach the wire or a config
// file, such as how it prints a double and the order in which it walks a map.
package java
