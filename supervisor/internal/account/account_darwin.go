package account

import "errors"

// CheckSupported returns an error if this process cannot run workers as other users.
func CheckSupported() error { return errors.New("that needs Linux") }

func (*Account) grantRead(string) error { return CheckSupported() }

func (*Account) do(func() error) error { return CheckSupported() }
