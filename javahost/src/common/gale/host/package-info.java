/**
 * The component host for Java: the JVM in which a native worker runs its Java tasks.
 *
 * <p>The Go worker owns the transport, fencing and reporting. This process owns user code, its groupings, the tuple trees
 * of its spouts, and the hand-over between its own tasks. Start reading at {@link gale.host.Main}.
 *
 * <h2>The way of a tuple</h2>
 *
 * <ol>
 *   <li>User code emits through its collector, which calls a {@link gale.host.BoltTask} or a {@link gale.host.SpoutTask}.
 *   <li>The task's {@link gale.host.Outbox} follows the stream's {@link gale.host.Route}, whose groupers pick channels.
 *   <li>A {@link gale.host.LocalChannel} collects references for a task in this JVM. A {@link gale.host.RemoteChannel}
 *       encodes the tuple for any other task, and sends it over the {@link gale.host.Link} to the Go worker.
 *   <li>A batch spends {@link gale.host.Credit}. An executor whose task has none left takes no more input.
 *   <li>The {@link gale.host.BoltExecutor} of the destination makes Storm's own tuple object, and calls execute.
 *   <li>Acks go in batches to the spout task's {@link gale.host.AckTracker}, which does the job of Storm's acker.
 * </ol>
 *
 * <h2>Storm and JStorm</h2>
 *
 * <p>These sources are compiled twice: as they are for Storm 1.2 and 2, and with JStorm's package name. Each build adds
 * its own class {@code Adapter}, which holds whatever differs.
 *
 * <h2>Lock order</h2>
 *
 * <p>A task's Outbox, then a Credit or the Link. No lock of this package is held during a call of a spout or a bolt.
 */
package gale.host;
