import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Keeps a system's own client at a test's call. A request has a word on each line, and an answer ends each item with a NUL. */
interface Helper {
    void run(String[] words, List<Object> out) throws Exception;

    static void serve(Helper helper) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 7070), 0);
        server.createContext("/", exchange -> {
            List<Object> out = new ArrayList<>();
            int status = 200;
            try {
                helper.run(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8).split("\n"), out);
            } catch (Exception e) {
                status = 500;
                out = List.of(e);
            }
            exchange.sendResponseHeaders(status, 0);
            exchange.getResponseBody().write(out.stream().map(item -> item + "\0").collect(Collectors.joining()).getBytes(StandardCharsets.UTF_8));
            exchange.close();
        });
        server.start();
    }
}
