import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import org.apache.hadoop.conf.Configuration;

/**
 * Prints fs.defaultFS as Hadoop reads it from each of the folders 0, 1 and so on. The argument is their number.
 * Each answer is ended by a zero byte.
 */
final class DefaultFileSystems {
  private DefaultFileSystems() {}

  public static void main(String[] arguments) throws Exception {
    for (int number = 0; number < Integer.parseInt(arguments[0]); number++) {
      URL[] classPath = {new File(String.valueOf(number)).toURI().toURL()};
      Configuration settings = new Configuration(false);
      settings.setClassLoader(new URLClassLoader(classPath, null));
      settings.addResource("core-site.xml");
      settings.addResource("hdfs-site.xml");
      try {
        System.out.print(settings.getTrimmed("fs.defaultFS", "unset") + "\0");
      } catch (RuntimeException error) {
        System.out.print("error\0");
      }
    }
  }
}
