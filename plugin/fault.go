package plugin

import (
	"fmt"
	"strings"
)

// Fault is one thing wrong with a config.
type Fault struct {
	// Key is the option to change.
	Key string
	// Message says what is wrong and how to fix it. It holds no secret.
	Message string
}

// Faults are all that is wrong with a config.
type Faults []Fault

// Add appends a fault.
func (f *Faults) Add(key, format string, args ...any) {
	*f = append(*f, Fault{key, fmt.Sprintf(format, args...)})
}

// Err returns f as an error, or nil if there is no fault.
func (f Faults) Err() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// Error lists the faults, one on a line.
func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.Key + ": " + fault.Message
	}
	return strings.Join(lines, "\n")
}
