//go:build !linux

package service

import "errors"

// WarpedClock is only possible on Linux.
func WarpedClock(float64, string) (map[string]string, error) {
	return nil, errors.New("a program's clock can only be moved on Linux")
}
