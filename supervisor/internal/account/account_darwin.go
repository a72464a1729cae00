package account

import "errors"

// Usable says why this process cannot run workers as others.
func Usable() error { return errors.New("that needs Linux") }

func (*Account) show(string) error { return Usable() }

func (*Account) do(func() error) error { return Usable() }
