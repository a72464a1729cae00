package control

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// childSamples is a directory that exists during a recording. Python children look for it, and each appends its
// samples to a file there, as folded stacks. See internal/python/path/gale_multilang/sampler.py.
type childSamples string

func childSamplesIn(pidDir string) childSamples {
	return childSamples(filepath.Join(pidDir, "samples"))
}

func (dir childSamples) start() error {
	return errors.Join(os.RemoveAll(string(dir)), os.MkdirAll(string(dir), 0o700))
}

// stop ends the sampling, and saves the sum of the samples to a file, if there are any.
func (dir childSamples) stop(file string) error {
	// The children go on writing for as long as the directory has its name.
	ended := string(dir) + ".ended"
	if err := errors.Join(os.RemoveAll(ended), os.Rename(string(dir), ended)); err != nil {
		return err
	}
	defer os.RemoveAll(ended)
	entries, err := os.ReadDir(ended)
	counts := map[string]int{}
	for _, entry := range entries {
		err = errors.Join(err, addSamples(counts, filepath.Join(ended, entry.Name())))
	}
	if len(counts) == 0 {
		return err
	}
	var folded []byte
	for _, stack := range slices.Sorted(maps.Keys(counts)) {
		folded = fmt.Appendln(folded, stack, counts[stack])
	}
	return errors.Join(err, save(file, folded))
}

func addSamples(counts map[string]int, file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		line := lines.Text()
		space := strings.LastIndexByte(line, ' ')
		if count, _ := strconv.Atoi(line[space+1:]); count > 0 && space > 0 {
			counts[line[:space]] += count
		}
	}
	return lines.Err()
}
