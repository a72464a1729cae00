package history

import "slices"

// Medians returns the medians of the second and of the last quarter of a series, which must have at least four values.
// The first quarter is the warm-up.
func Medians(series []float64) (early, late float64) {
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	quarter := len(series) / 4
	return median(series[quarter : 2*quarter]), median(series[len(series)-quarter:])
}

// Grows reports whether a series has risen by more than 10% plus noise.
func Grows(series []float64, noise float64) bool {
	early, late := Medians(series)
	return late > 1.1*early+noise
}
