package jvm

import "errors"

// ErrOldJStorm is the error for a topology whose Java code was built for JStorm 0.9.
var ErrOldJStorm = errors.New("it was built for JStorm 0.9, whose workers gale does not run: depend on com.alibaba.jstorm:jstorm-core:2.2.1 " +
	"in place of jstorm-client and jstorm-client-extension, compile again, and submit with that client; or try it as it is, with -c gale.runtime=jstorm")
