from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("service", "0001_initial")]

    operations = [migrations.RemoveField(model_name="camera", name="followed")]
