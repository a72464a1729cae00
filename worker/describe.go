package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/worker/internal/task"
)

// constructorTimeout is how long a submit waits for the constructors of all components.
const constructorTimeout = 2 * time.Second

var errInvalidTopology = errors.New("the topology has errors")

// describe writes the topology to a file for gale submit, or returns all errors in it.
func describe(code *blueprint.Blueprint, path string) error {
	if code == nil {
		return errNoTopology
	}
	described, err := code.DescribeForSubmit()
	if err != nil {
		// A constructor may end the process, so these errors must be out before any is called.
		fmt.Fprintln(os.Stderr, "gale:", err)
		return errors.Join(checkComponents(code, described.Conf), errInvalidTopology)
	}
	data, err := json.Marshal(described)
	if err != nil {
		return err
	}
	// The file is written first, so that the submit goes on if a constructor, which may need a worker's host, exits.
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	if err := checkComponents(code, described.Conf); err != nil {
		return errors.Join(err, os.Remove(path), errInvalidTopology)
	}
	return nil
}

// checkComponents makes one instance of each component, and checks its methods as its task would. A constructor that
// panics or hangs here may still work in a worker, so that is no error.
func checkComponents(code *blueprint.Blueprint, cfg conf.Config) error {
	results := make(chan error, len(code.Components()))
	// One goroutine calls them all, since constructors need not be safe for concurrent use.
	go func() {
		defer close(results)
		for _, c := range code.Components() {
			results <- checkComponent(c, cfg)
		}
	}()
	var errs []error
	for timeout := time.After(constructorTimeout); ; {
		select {
		case err, more := <-results:
			if !more {
				return errors.Join(errs...)
			}
			errs = append(errs, err)
		case <-timeout:
			return errors.Join(errs...)
		}
	}
}

func checkComponent(c *blueprint.Component, cfg conf.Config) error {
	defer func() { _ = recover() }()
	instance := c.New()
	if err := task.CheckMethods(instance); err != nil {
		return fmt.Errorf("%s %q: %w", c.Role, c.ID, err)
	}
	if _, isShell := instance.(interface{ IsShellBolt() }); isShell {
		return model.CheckStateless(c.ID, conf.Merge(cfg, c.Conf))
	}
	return nil
}
