import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.EnumSet;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.FilterHolder;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Iceberg's own REST servlet, behind a gate that wants a token. Its arguments are the port and a folder. */
public final class Catalog implements Filter {
  /** A client's token expires after so many requests, so that every run must get another. */
  private static final int USES_OF_A_TOKEN = 4;

  private final Map<String, AtomicInteger> usesLeft = new ConcurrentHashMap<>();
  private final Path log;

  private Catalog(Path log) {
    this.log = log;
  }

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[1]);
    JdbcCatalog tables = new JdbcCatalog();
    tables.setConf(new Configuration());
    tables.initialize("rest", Map.of(
        "uri", "jdbc:sqlite:" + folder.resolve("catalog.db"),
        "warehouse", "file://" + folder.resolve("warehouse"),
        "clients", "1"));
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(tables))), "/*");
    FilterHolder gate = new FilterHolder(new Catalog(folder.resolve("requests.log")));
    context.addFilter(gate, "/*", EnumSet.of(DispatcherType.REQUEST));
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
    server.setHandler(context);
    server.start();
    System.out.println("The catalog is ready");
    server.join();
  }

  @Override
  public void doFilter(ServletRequest anyRequest, ServletResponse anyResponse, FilterChain chain)
      throws IOException, ServletException {
    HttpServletRequest request = (HttpServletRequest) anyRequest;
    HttpServletResponse response = (HttpServletResponse) anyResponse;
    String line = request.getMethod() + " " + request.getRequestURI() + "\n";
    Files.writeString(log, line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    if (request.getRequestURI().equals("/v1/oauth/tokens")) {
      giveToken(request, response);
    } else if (isValid(String.valueOf(request.getHeader("Authorization")))) {
      chain.doFilter(request, response);
    } else {
      answer(response, 401,
          "{\"error\": {\"message\": \"no such token\", \"type\": \"NotAuthorizedException\", \"code\": 401}}");
    }
  }

  private boolean isValid(String authorization) {
    AtomicInteger left = usesLeft.get(authorization);
    return authorization.equals("Bearer hush") || (left != null && left.getAndDecrement() > 0);
  }

  private void giveToken(HttpServletRequest request, HttpServletResponse response) throws IOException {
    boolean isClient =
        "etl".equals(request.getParameter("client_id")) && "hush-hush".equals(request.getParameter("client_secret"));
    if (!isClient || !"client_credentials".equals(request.getParameter("grant_type"))) {
      answer(response, 401, "{\"error\": \"invalid_client\"}");
      return;
    }
    String token = UUID.randomUUID().toString();
    usesLeft.put("Bearer " + token, new AtomicInteger(USES_OF_A_TOKEN));
    answer(response, 200, "{\"access_token\": \"" + token + "\", \"token_type\": \"bearer\"}");
  }

  private static void answer(HttpServletResponse response, int status, String json) throws IOException {
    response.setStatus(status);
    response.setContentType("application/json");
    response.getWriter().write(json);
  }
}
