package spec

import (
	"fmt"
	"time"
)

// Version is 1.37.2, or 1.37 for the newest patch, without a v.
type Version string

// Duration is written as 15m or 720h.
type Duration struct{ time.Duration }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(string(text)); err != nil {
		return fmt.Errorf("%q is not a duration", text)
	}
	return nil
}
