//go:build !linux

package rig

import "syscall"

// Only Linux can signal a child when its parent dies.
func dieWithParent(*syscall.SysProcAttr) {}
