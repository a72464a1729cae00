/**
 * Runs the plug-in classes of Storm's Nimbus for gale: authorizers, the topology validator, the action notifier, credential
 * plug-ins, the scheduler and the rack mapper. Start at {@link gale.plugins.Main}. The Go package internal/compat/plugins is the
 * other side, and describes the protocol.
 */
package gale.plugins;
