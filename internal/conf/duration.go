package conf

import (
	"time"
)

// DurationKey is a setting that users write as a whole number of some unit of time, as Storm's keys are.
// Get returns that number, and Duration the time that it stands for.
type DurationKey struct {
	Key[int]
	unit time.Duration
}

// maxDuration keeps a huge setting, which users write to mean "never", from overflowing.
const maxDuration = 100 * 365 * 24 * time.Hour

// Duration returns the key's value, or its default, as a duration of at most a hundred years.
func (k DurationKey) Duration(c Config) time.Duration {
	units := min(int64(k.Get(c)), int64(maxDuration/k.unit))
	return time.Duration(units) * k.unit
}

func milliseconds(k Key[int]) DurationKey { return DurationKey{k, time.Millisecond} }
func seconds(k Key[int]) DurationKey      { return DurationKey{k, time.Second} }
func minutes(k Key[int]) DurationKey      { return DurationKey{k, time.Minute} }
func hours(k Key[int]) DurationKey        { return DurationKey{k, time.Hour} }
func days(k Key[int]) DurationKey         { return DurationKey{k, 24 * time.Hour} }
