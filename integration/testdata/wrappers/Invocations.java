import org.apache.storm.drpc.DRPCInvocationsClient;
import org.apache.storm.generated.*;
import org.apache.storm.utils.Utils;

/** Serves the function "java" with the client of Storm's own spout, until it is called with "last". */
public class Invocations {
    public static void main(String[] args) throws Exception {
        DRPCInvocationsClient server = new DRPCInvocationsClient(Utils.readStormConfig(), "127.0.0.1", 3773);
        System.out.println("idle: [" + server.fetchRequest("java").get_request_id() + "]");
        for (String arg = ""; !arg.equals("last"); Thread.sleep(10)) {
            DRPCRequest request = server.fetchRequest("java");
            String id = request.get_request_id();
            switch (arg = request.get_func_args()) {
                case "" -> { }
                case "fail" -> server.failRequest(id);
                case "explain" -> server.failRequestV2(id, new DRPCExecutionException("a reason"));
                default -> server.result(id, arg + "!");
            }
        }
    }
}
